# Only compiled here, so that warnings and clang-tidy cover it. The tests link it with a model.
add_library(classify OBJECT classify.c)
target_include_directories(classify PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)

# The tests build this against an installed tunefarm. Here it is only for the linter.
add_library(lookup_example OBJECT EXCLUDE_FROM_ALL lookup/lookup.cc)
target_link_libraries(lookup_example PRIVATE tunefarm-client)
