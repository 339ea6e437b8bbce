#include "lib/CAPI/Tools.h"

int main(int argc, char **argv) { return meshirLspServerMain(argc, argv); }
