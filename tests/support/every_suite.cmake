# A script that runs after PROGRAM is linked. It fails if the program has a suite outside LISTED.
cmake_minimum_required(VERSION 3.25)

execute_process(COMMAND ${EMULATOR} ${PROGRAM} --list_content ERROR_VARIABLE content RESULT_VARIABLE status)
# Top-level names are not indented, and a star marks those that are enabled.
string(REGEX MATCHALL "\n[A-Za-z0-9_]+[*]" suites "\n${content}")
if(NOT status EQUAL 0 OR NOT suites)
  message(FATAL_ERROR "${PROGRAM} could not list its suites:\n${content}")
endif()

list(TRANSFORM suites REPLACE "[\n*]" "")
list(REMOVE_ITEM suites ${LISTED})
if(suites)
  list(JOIN suites ", " suites)
  message(FATAL_ERROR "No test runs these suites of ${PROGRAM}: ${suites}. "
    "Add them to its SUITES, or give them to rankwise_suite.")
endif()
