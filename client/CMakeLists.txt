tunefarm_library(client SOURCES client.cc USES protocol)
