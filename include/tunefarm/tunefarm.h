// The tunefarm library: loads a model, tunes it, compiles it and runs it. Link with the CMake
// target tunefarm::tunefarm. It needs C++20.
//
// It never prints, exits, handles signals or changes the environment. Its calls throw Error or
// InputError.
#pragma once

#include <tunefarm/error.h>
#include <tunefarm/executable.h>
#include <tunefarm/farm.h>
#include <tunefarm/import.h>
#include <tunefarm/results.h>
