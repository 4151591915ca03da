// Prints the CPUs of the main thread and of three C++ threads.
#include "where.h"

#include <future>
#include <thread>

int main()
{
    print_own_cpus();
    std::thread(print_own_cpus).join();
    std::async(std::launch::async, print_own_cpus).wait();
    std::thread([] { print_own_cpus(); }).join();
}
