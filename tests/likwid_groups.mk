TEST_PACKAGES += likwid
