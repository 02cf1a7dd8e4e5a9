# An ordinary build, which knows nothing of flagtune.
CFLAGS = -O2
LDLIBS = -lm

all: machine ripple
