cmakedir = $(libdir)/cmake/pcslot
cmake_DATA = pcslot-config.cmake pcslot-config-version.cmake
CLEANFILES += $(cmake_DATA)
EXTRA_DIST += cmake/pcslot-config.cmake.in cmake/pcslot-config-version.cmake.in

# The number in the libraries' sonames: current minus age, of their -version-info.
SOVERSION = 0

fill_in = sed -e 's|@cmakedir[@]|$(cmakedir)|g' -e 's|@bindir[@]|$(bindir)|g' \
	-e 's|@libdir[@]|$(libdir)|g' -e 's|@includedir[@]|$(includedir)|g' \
	-e 's|@STATIC_LIBS[@]|$(STATIC_LIBS)|g' -e 's|@SOVERSION[@]|$(SOVERSION)|g' \
	-e 's|@VERSION[@]|$(VERSION)|g'

pcslot-config.cmake: cmake/pcslot-config.cmake.in Makefile
	$(AM_V_GEN)$(fill_in) $(top_srcdir)/cmake/$@.in >$@

pcslot-config-version.cmake: cmake/pcslot-config-version.cmake.in Makefile
	$(AM_V_GEN)$(fill_in) $(top_srcdir)/cmake/$@.in >$@
