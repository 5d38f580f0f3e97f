# PCSLOT_TARGET: sets $os and $arch from the host type, or stops.
AC_DEFUN([PCSLOT_TARGET], [
AS_CASE([$host],
  [x86_64-*-linux-gnu | x86_64-*-linux-musl], [os=posix arch=x86_64],
  [aarch64-*-linux-gnu], [os=posix arch=aarch64],
  [x86_64-*-mingw32], [os=windows arch=x86_64],
  [AS_CASE([$host_cpu],
     [x86_64 | aarch64], [cause="the system $host_os on $host_cpu"],
     [cause="the processor $host_cpu"])
   AC_MSG_ERROR([libpcslot does not support $cause.
It runs on Linux (x86-64 and aarch64) and on Windows (x64, mingw-w64). See docs/platforms.md.])])
])

# PCSLOT_TRUE(CONDITION, IF-TRUE, IF-FALSE): a preprocessor condition, after <limits.h>.
AC_DEFUN([PCSLOT_TRUE], [
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <limits.h>
#if !($1)
#error no
#endif]])], [$2], [$3])
])

# PCSLOT_CHECK_COMPILER: options such as -m32 change the target but not the host type.
AC_DEFUN([PCSLOT_CHECK_COMPILER], [
AC_MSG_CHECKING([whether $CC makes 64-bit $arch code])
PCSLOT_TRUE([defined __${arch}__ && __SIZEOF_POINTER__ == 8], [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([libpcslot needs 64-bit $arch code, which "$CC $CFLAGS" does not make.
32-bit targets are not supported. To cross-compile, give --host. See docs/platforms.md.])])
AS_IF([test $arch = aarch64], [PCSLOT_TRUE([defined __clang__],
  [AC_MSG_ERROR([on aarch64, build libpcslot with gcc: clang's __builtin_dwarf_cfa does not give the
caller's sp. Programs that use the library may be built with either.])])])
])

# PCSLOT_LIBC: sets $libc and $use_dl_find_object.
AC_DEFUN([PCSLOT_LIBC], [
AC_ARG_ENABLE([dl-find-object],
  [AS_HELP_STRING([--disable-dl-find-object],
     [find loaded libraries without _dl_find_object, as on musl and glibc before 2.35])],
  [], [enable_dl_find_object=check])
use_dl_find_object=no
AS_IF([test $os = windows], [libc=mingw-w64], [
  AC_MSG_CHECKING([for the C library])
  PCSLOT_TRUE([defined __GLIBC__ && !defined __UCLIBC__], [libc=glibc],
    [AC_LINK_IFELSE([AC_LANG_PROGRAM([[extern void *_dl_debug_addr;]], [[return !_dl_debug_addr;]])],
       [libc=musl], [libc=unknown])
     AS_CASE([$host], [*-musl], [libc=musl])])
  AC_MSG_RESULT([$libc])
  AS_CASE([$libc-$arch], [glibc-* | musl-x86_64], [],
    [AC_MSG_ERROR([libpcslot needs glibc, or musl on x86-64, and the C library here is $libc.])])
  AC_CHECK_HEADER([linux/perf_event.h], [],
    [AC_MSG_ERROR([libpcslot needs the kernel's headers (linux-libc-dev, or linux-headers).])])
  dnl The musl-gcc wrapper leaves out the index of the unwind tables.
  AS_IF([test $libc = musl], [LDFLAGS="$LDFLAGS -Wl,--eh-frame-hdr"])
  AC_SEARCH_LIBS([pthread_key_create], [pthread])
  AC_SEARCH_LIBS([dlsym], [dl])
  AS_IF([test "$enable_dl_find_object" != no],
    [AC_CHECK_FUNC([_dl_find_object], [use_dl_find_object=yes])])
])
AS_IF([test "$enable_dl_find_object-$use_dl_find_object" = yes-no],
  [AC_MSG_ERROR([--enable-dl-find-object was given, but that function needs glibc 2.35.])])
])
