# It sees only a Problem, and does no I/O.
file(GLOB strategies CONFIGURE_DEPENDS strategies/*.cc)
tunefarm_library(search
  SOURCES explorer.cc gaussian_process.cc placement.cc problem.cc speed_model.cc survey.cc
          ${strategies}
  USES support)
target_link_libraries(search PRIVATE Eigen3::Eigen)
