#include "lib/CAPI/Tools.h"

int main(int argc, char **argv) { return meshirOptMain(argc, argv); }
