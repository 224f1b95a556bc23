# Builds `run` with any C++17 compiler and ROCm's headers. A program of your own needs model.h,
# model.o and plan.o. A kernel file is built again, by clang 22, only if it is newer than its code.
ROCM_PATH ?= /opt/rocm
CLANG ?= clang-22
CXXFLAGS ?= -O1
override CXXFLAGS += -std=c++17 -D__HIP_PLATFORM_AMD__ -isystem $(ROCM_PATH)/include
override LDLIBS += -L$(ROCM_PATH)/lib -Wl,-rpath,$(ROCM_PATH)/lib -lamdhip64

.PHONY: all
all: run

run: main.o model.o plan.o
	$(CXX) $(LDFLAGS) $^ $(LDLIBS) -o $@

main.o model.o plan.o: model.h plan.h support.h

