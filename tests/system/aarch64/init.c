// The guest's first process: it runs guest.lua and switches the machine off.
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    if (mount("proc", "/proc", "proc", 0, NULL) || mount("sysfs", "/sys", "sysfs", 0, NULL) ||
        mount("devices", "/dev", "devtmpfs", 0, NULL))
        perror("mount");
    pid_t child = fork();
    if (child == 0) {
        execl("/lupe/bin/lupe", "lupe", "/guest.lua", NULL);
        perror("lupe");
        _exit(127);
    }
    waitpid(child, NULL, 0);
    return reboot(RB_POWER_OFF);
}
