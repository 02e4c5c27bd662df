/* The gcwhy executable. All of its code is in libgcwhy.so, which GDB loads too. */
#include "inspector/cli/command.h"

int main(int argc, char **argv)
{
    return gcwhy_main(argc, argv);
}
