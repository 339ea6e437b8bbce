#include "lib/Propagation/Passes.h"
