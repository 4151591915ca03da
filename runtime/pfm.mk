SEPARATE += pfm
pfm_LIBS := -lpfm
BUILD_PACKAGES += libpfm4-dev
