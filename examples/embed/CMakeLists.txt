# A project of its own, which needs only an installed tunefarm.
cmake_minimum_required(VERSION 3.25)
project(embed CXX)

find_package(tunefarm REQUIRED)
add_executable(embed embed.cc)
target_link_libraries(embed PRIVATE tunefarm::tunefarm)
