# A project of its own, which needs only an installed tunefarm.
cmake_minimum_required(VERSION 3.25)
project(lookup CXX)

find_package(tunefarm REQUIRED)
add_executable(lookup lookup.cc)
target_link_libraries(lookup PRIVATE tunefarm::client)
