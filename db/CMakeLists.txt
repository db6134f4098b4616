tunefarm_library(db
  SOURCES archive.cc connection.cc election.cc host_claim.cc private_server.cc session.cc store.cc
  USES support PkgConfig::libpq)

# A migration's number is its place in this sorted list. Never change one that has been released.
file(GLOB migrations CONFIGURE_DEPENDS migrations/*.sql)
tunefarm_embed(db migrations ${migrations})

file(GLOB queries CONFIGURE_DEPENDS queries/*.sql)
tunefarm_embed(db queries ${queries})
