# tunefarm::client looks schedules up. tunefarm::tunefarm is the engine, where that is installed.
include(${CMAKE_CURRENT_LIST_DIR}/client.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/engine.cmake OPTIONAL)
