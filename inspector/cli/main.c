#include "inspector/cli/shell.h"

int main(int argc, char **argv)
{
    return gcwhy_main(argc, argv);
}
