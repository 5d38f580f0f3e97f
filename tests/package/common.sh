# shellcheck shell=bash disable=SC2034 # its variables are for the scripts
# Copies what `make install DESTDIR=...` gave, and points pkg-config at it. It brings in lib.sh.
#
#   $installed    the directory of the libraries
# shellcheck source=lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"
need pkg-config readelf
here=$srcdir/tests/package
export LC_ALL=C

cp -a "$builddir/tests/staged" root
PKG_CONFIG_LIBDIR=$work/$(dirname "$(find root -name pcslot.pc)")
export PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR=$work/root
export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
unset PKG_CONFIG_PATH
installed=$work/$(dirname "$(find root -name 'libpcslot.so' -o -name libpcslot.a | head -n 1)")
read -ra installed_cflags < <(pkg-config --cflags pcslot)

need_archive() {
    [ -f "$installed/libpcslot.a" ] || skip "the static library was not built"
}
