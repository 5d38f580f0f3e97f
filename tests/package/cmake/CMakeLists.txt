cmake_minimum_required(VERSION 3.10)
project(user C CXX)

find_package(pcslot ${WANTED} CONFIG REQUIRED)
find_package(pcslot CONFIG REQUIRED) # as a second subproject would
find_package(Threads REQUIRED)

add_executable(collector ../collector.c)
target_link_libraries(collector pcslot::pcslot Threads::Threads)

add_executable(exceptions ../exceptions.cc)
target_link_libraries(exceptions pcslot::pcslot)

if(MCOUNT)
  add_executable(calls ../../mcount/calls.c ../../mcount/traced.c)
  set_source_files_properties(../../mcount/traced.c PROPERTIES
    COMPILE_FLAGS "-O2 -fpatchable-function-entry=5")
  target_compile_definitions(calls PRIVATE _GNU_SOURCE)
  target_include_directories(calls PRIVATE ../..)
  target_link_libraries(calls pcslot::mcount Threads::Threads)
endif()
