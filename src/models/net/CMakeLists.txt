target_sources(mercer_objects PRIVATE
  descent.cpp
  examples.cpp
  feed.cpp
  fit.cpp
  layout.cpp
  model.cpp
  network.cpp
  options.cpp
  prediction.cpp
  quasi_newton.cpp
  stepper.cpp
  training.cpp)
