// The guest's first process: it runs the script that it is given, and switches the machine off.
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (mount("proc", "/proc", "proc", 0, NULL) || mount("sysfs", "/sys", "sysfs", 0, NULL) ||
        mount("devices", "/dev", "devtmpfs", 0, NULL))
        perror("mount");
    pid_t child = fork();
    if (child == 0) {
        execl("/lupe/bin/lupe", "lupe", argv[argc - 1], NULL);
        perror("lupe");
        _exit(127);
    }
    waitpid(child, NULL, 0);
    return reboot(RB_POWER_OFF);
}
