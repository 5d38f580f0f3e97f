include examples/minivm/Makefile.inc
include examples/calltrace/Makefile.inc
