# Each folder lists its own tests. A script's programs lie beside it, and it compiles them itself,
# since most are built several ways.
TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
TESTS += tests/docs.sh
EXTRA_DIST += tests/docs.sh tests/lib.sh tests/check.h tests/jit.h tests/step.h tests/layers.sh

include tests/unit/Makefile.inc
include tests/walk/Makefile.inc
include tests/hook/Makefile.inc
include tests/uftrace/Makefile.inc
include tests/examples/Makefile.inc
include tests/mcount/Makefile.inc
include tests/gc/Makefile.inc
include tests/torture/Makefile.inc
include tests/sample/Makefile.inc
include tests/events/Makefile.inc
