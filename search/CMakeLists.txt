# It sees only a Problem, and does no I/O.
file(GLOB strategies CONFIGURE_DEPENDS strategies/*.cc)
tunefarm_library(search
  SOURCES explorer.cc placement.cc problem.cc ranker.cc survey.cc tutor.cc ${strategies}
  USES support ${XGBOOST_LIBRARY})
