// Ends at once, and leaves processes that exec this program a dozen times in a row.
#include <unistd.h>

int main(int count, char **words)
{
    char *const self = words[0];
    if (count > 2)
        execv(self, words + 1);
    for (int i = 0; count == 1 && i < 4; i++)
        if (!fork())
            execl(self, self, self, self, self, self, self, self, self, self, self, self, self, NULL);
    return 0;
}
