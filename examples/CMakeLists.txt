# Only compiled here, so that warnings and clang-tidy cover it. The tests link it with a model.
add_library(classify OBJECT classify.c)
target_include_directories(classify PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
