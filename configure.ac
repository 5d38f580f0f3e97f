AC_PREREQ([2.69])
AC_INIT([libpcslot], [0.1.0])
AC_CONFIG_SRCDIR([include/pcslot.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
LT_INIT([pic-only win32-dll])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AS_CASE([$host],
  [x86_64-*-linux-gnu], [os=posix arch=x86_64],
  [aarch64-*-linux-gnu], [os=posix arch=aarch64],
  [x86_64-*-mingw32], [os=windows arch=x86_64],
  [AC_MSG_ERROR([libpcslot supports Linux on x86-64 and aarch64, and Windows on x64, and this is $host])])
AM_CONDITIONAL([OS_POSIX], [test $os = posix])
AM_CONDITIONAL([OS_WINDOWS], [test $os = windows])
AM_CONDITIONAL([ARCH_X86_64], [test $arch = x86_64])
AM_CONDITIONAL([ARCH_AARCH64], [test $arch = aarch64])
AM_CONDITIONAL([X86_64_POSIX], [test $arch-$os = x86_64-posix])
ARCH_CPPFLAGS="-I\$(top_srcdir)/lib/arch/$arch"
AS_IF([test $os = windows], [ARCH_CPPFLAGS="$ARCH_CPPFLAGS/win64 $ARCH_CPPFLAGS"])
AC_SUBST([ARCH_CPPFLAGS])

AS_IF([test $os = posix], [
  AC_SEARCH_LIBS([pthread_key_create], [pthread])
  AC_SEARCH_LIBS([dlsym], [dl])
  AC_CHECK_FUNC([_dl_find_object], [],
    [AC_MSG_ERROR([libpcslot needs _dl_find_object, which came with glibc 2.35])])
])

dnl For tests and benchmarks only. The library links neither.
PKG_CHECK_MODULES([CRITERION], [criterion], [have_criterion=yes], [have_criterion=no])
PKG_CHECK_MODULES([LIBUNWIND], [libunwind], [have_libunwind=yes], [have_libunwind=no])
AC_CHECK_HEADER([gc/gc.h], [have_boehm=yes], [have_boehm=no])
AC_CHECK_HEADER([gperftools/profiler.h], [have_gperftools=yes], [have_gperftools=no])
AM_CONDITIONAL([HAVE_BOEHM], [test "$have_boehm" = yes])
AM_CONDITIONAL([HAVE_GPERFTOOLS], [test "$have_gperftools" = yes])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])
AM_CONDITIONAL([HAVE_LIBUNWIND], [test "$have_libunwind" = yes])

dnl For the pcslot command only.
PKG_CHECK_MODULES([LIBDW], [libdw libelf], [have_libdw=yes], [have_libdw=no])
AM_CONDITIONAL([HAVE_LIBDW], [test "$have_libdw" = yes])

AC_CONFIG_FILES([Makefile pcslot.pc tests/config.sh])
AC_OUTPUT

AC_MSG_NOTICE([libpcslot $VERSION for $host
  prefix:                           $prefix
  elfutils (the pcslot command):    $have_libdw
  Criterion (unit tests):           $have_criterion
  libunwind (oracle and benchmark): $have_libunwind])
