# The default text is compiled in, so that the program runs from anywhere.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS harbour.txt)
file(READ harbour.txt text)
file(CONFIGURE OUTPUT bundled_text.inc CONTENT "R\"text(@text@)text\"\n" @ONLY)

add_executable(rankwise_demo byte_model.cpp evaluate.cpp main.cpp print.cpp usual_recipes.cpp)
rankwise_own_code(rankwise_demo)
target_include_directories(rankwise_demo PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
rankwise_host_headers(rankwise_demo nlohmann/json.hpp)
target_link_libraries(rankwise_demo PRIVATE rankwise_example_support)
