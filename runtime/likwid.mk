# Each of LIKWID's programs gets its link as soon as apps/ has a tool of that name, in lower case.
LIKWID_PROGRAMS := bench features genTopoCfg memsweeper mpirun perfctr perfscope pin powermeter setFrequencies \
    sysfeatures topology
ALL += $(addprefix build/lib/lupe/likwid/bin/likwid-, \
    $(shell printf "%s\n" $(LIKWID_PROGRAMS) | grep -ixF $(patsubst apps/%.lua,-e %,$(wildcard apps/*.lua))))

build/lib/lupe/likwid/bin/likwid-%: | $(LUPE)
	@mkdir -p $(@D)
	@ln -sf ../../../../bin/lupe $@
