tunefarm_library(protocol
  SOURCES blobs.cc keys.cc link.cc listener.cc message.cc transport.cc
  USES support cppzmq)
tunefarm_protobuf(protocol ${CMAKE_CURRENT_SOURCE_DIR} farm)
