#include "lib/Analysis/Passes.h"
