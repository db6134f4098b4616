add_executable(tunefarm-builder main.cc)
target_link_libraries(tunefarm-builder PRIVATE worker foreign_build)
