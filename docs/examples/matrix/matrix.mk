MATRIX := build/share/lupe/examples/matrix/matrix
ALL += $(MATRIX)
BUILD_PACKAGES += libopenblas0
LINT_PACKAGES += libomp-dev
TIDY_FLAGS += -fopenmp

# The flags are fixed, since what the kernels teach depends on them. The sources go beside the program.
$(MATRIX): $(wildcard docs/examples/matrix/*.[ch]) docs/examples/matrix/README.md
	@mkdir -p $(@D)
	cp $^ $(@D)
	$(CC) $(BASE_CFLAGS) -O2 -g -fpeel-loops -Wno-ignored-optimization-argument -ffp-contract=fast -fopenmp -pthread $(LDFLAGS) -o $@ $(filter %.c,$^) -ldl
