EXTENSION = syncsub
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" syncsub.control)

MODULE_big = syncsub
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c))
PG_CPPFLAGS = -I$(srcdir)/src -DSYNCSUB_VERSION='"$(EXTVERSION)"'
DATA = $(wildcard sql/install/syncsub--*--*.sql)
DATA_built = sql/install/syncsub--$(EXTVERSION).sql
PGFILEDESC = "syncsub - event store with synchronous subscriptions"
EXTRA_CLEAN = META.json syncsub-$(EXTVERSION).zip

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A write is many small calls, between the modules and into the server. These
# flags are GCC's, and a program named gcc may well be Clang.
ifneq ($(findstring Free Software Foundation,$(shell $(CC) --version)),)
override CFLAGS += -flto -flto-partition=one -fno-plt -fno-semantic-interposition
endif

$(OBJS) $(OBJS:.o=.bc): $(wildcard src/*/*.h) syncsub.control

$(DATA_built): sql/install/syncsub.sql
	cp $< $@

# The archive for PGXN holds the last commit, and META.json.
DIST = syncsub-$(EXTVERSION)

.PHONY: dist
dist: META.json
	git archive --prefix=$(DIST)/ --add-file=META.json --output=$(DIST).zip HEAD

META.json: META.json.in syncsub.control
	sed 's/@VERSION@/$(EXTVERSION)/' $< >$@
