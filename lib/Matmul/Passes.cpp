#include "lib/Matmul/Passes.h"
