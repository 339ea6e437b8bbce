#include "lib/Simplify/Passes.h"
