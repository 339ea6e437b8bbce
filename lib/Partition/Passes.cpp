#include "lib/Partition/Passes.h"
