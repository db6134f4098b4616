# Only compiled here, so that warnings and clang-tidy cover it. The tests link it with a model.
add_library(classify OBJECT classify.c)

# The tests build these against an installed tunefarm. Here they are only for the linter.
add_library(installed_examples OBJECT EXCLUDE_FROM_ALL embed/embed.cc lookup/lookup.cc)
set_target_properties(installed_examples PROPERTIES UNITY_BUILD OFF)
target_link_libraries(installed_examples PRIVATE tunefarm-client)
