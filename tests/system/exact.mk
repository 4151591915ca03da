SYSTEM_PACKAGES += default-jdk-headless g++ gfortran golang-go libomp-dev libopenmpi-dev nodejs openmpi-bin perl \
    python3-numpy sqlite3 stress-ng valgrind $(patsubst %,lib%-testsuite,$(notdir $(realpath /usr/bin/python3)))
