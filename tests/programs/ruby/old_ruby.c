/* Says of itself what Ruby 3.0 says. */
#include <stdio.h>

const char ruby_version[] = "3.0.4";
const int ruby_api_version[] = {3, 0, 0};

int main(void)
{
    return puts("untouched") < 0;
}
