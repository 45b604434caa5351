# shellcheck shell=bash
# The set-up that the scripts share: a private PostgreSQL with syncsub in it.
#
#   need_packages NAME...     install those Debian packages that are missing
#   need_pgbouncer            the same for PgBouncer, leaving no service running
#   need_nats                 the same for the NATS server
#   conda_postgres VAR MAJOR  point VAR, unless set, at a new pg_config
#   assert_postgres MAJOR     point PG_CONFIG at a build with assertions
#   install_private           build, and install into a copy of PostgreSQL
#   start_server [SETTING]... start a throwaway server, e.g. fsync=off
#
# Sourcing this file changes to the checkout, $ROOT, and makes $WORK, a temporary
# directory. On exit, every server under $WORK is stopped and $WORK is removed.
#
# From the environment: PG_CONFIG chooses the PostgreSQL, CC the compiler, and
# COPT adds flags for the compiler and the linker.

set -euo pipefail

# The caller's connection settings must never lead us to a server of theirs.
for variable in "${!PG@}"; do
	[[ $variable == PG_CONFIG ]] || unset "$variable"
done
[[ ${PG_CONFIG:-} != */* ]] || PG_CONFIG=$(realpath -s "$PG_CONFIG")
CC=${CC:-gcc}
export LC_ALL=C.UTF-8
umask 022 # the server's user reads what we install

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
cd "$ROOT"

# Not $TMPDIR: it may be closed to the server's user, or too long for a socket.
WORK=$(mktemp -d /tmp/syncsub.XXXXXX)
chmod 755 "$WORK"

# PostgreSQL refuses to run as root.
SERVER_USER=$(id -un)
((EUID != 0)) || SERVER_USER=nobody

say() {
	printf '== %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Print the comment at the top of the running script, and exit.
usage() {
	sed -n '2,/^$/s/^# \?//p' "scripts/${0##*/}"
	exit
}

# Run a command, and show its output only if it fails.
quietly() {
	"$@" >"$WORK/command.log" 2>&1 && return
	cat "$WORK/command.log" >&2
	die "failed: $*"
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Runs in $WORK, because the checkout may be closed to that user.
as_server_user() {
	local switch=()
	((EUID != 0)) || switch=(setpriv --reuid="$SERVER_USER" --regid="$(id -g "$SERVER_USER")" --clear-groups)
	env --chdir="$WORK" "${switch[@]}" "$@"
}

# While this file exists, Debian's server package creates no cluster.
NO_CLUSTER_CONF=/etc/postgresql-common/createcluster.d/${WORK##*/}.conf

clean_up() {
	local pidfile
	trap '' INT TERM HUP
	while IFS= read -r -d '' pidfile; do
		as_server_user "$BINDIR/pg_ctl" stop --silent --mode=immediate --pgdata="${pidfile%/*}" || true
	done < <(find "$WORK" -name postmaster.pid -print0)
	[[ ! -e $NO_CLUSTER_CONF ]] || as_root rm "$NO_CLUSTER_CONF"
	rm -rf "$WORK"
}
trap clean_up EXIT

update_package_lists() {
	[[ -z ${package_lists_updated:-} ]] || return 0
	say "updating the package lists"
	quietly as_root apt-get update
	package_lists_updated=yes
}

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

need_packages() {
	local package missing=()
	command -v dpkg-query >/dev/null || die "this script needs Debian or a derivative"
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	update_package_lists
	say "installing missing packages: ${missing[*]}"
	echo 'create_main_cluster = false' >"$WORK/no_cluster.conf"
	as_root install -D -m 644 "$WORK/no_cluster.conf" "$NO_CLUSTER_CONF"
	quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
	as_root rm "$NO_CLUSTER_CONF"
}

# The package starts a service. One that was there before is not ours to stop.
need_pgbouncer() {
	! is_installed pgbouncer || return 0
	need_packages pgbouncer
	quietly as_root invoke-rc.d pgbouncer stop
	quietly as_root update-rc.d pgbouncer disable
}

# So does this one, but only under systemd.
need_nats() {
	! is_installed nats-server || return 0
	need_packages nats-server
	[[ ! -d /run/systemd/system ]] || quietly as_root systemctl stop nats-server
	! command -v systemctl >/dev/null || quietly as_root systemctl disable nats-server
}

# conda_postgres VARIABLE VERSION: unless it is set, install one for it to name.
#
# Both sides of pg_upgrade come from here: a 15 that was released after the 18,
# as Debian's may be, can have catalog entries that the 18 rejects.
conda_postgres() {
	[[ -z ${!1:-} ]] || return 0
	command -v micromamba >/dev/null || die "set $1, or put micromamba on the PATH"
	say "installing PostgreSQL $2 from conda-forge"
	quietly micromamba create --yes --prefix "$WORK/pg$2" --override-channels --channel conda-forge "postgresql=$2"
	export "$1=$WORK/pg$2/bin/pg_config"
}

# What is kept from one run to the next. Not under $HOME, which may be closed to
# the server's user.
CACHE=/var/tmp/syncsub-$EUID

# Others can write to /var/tmp, and we run the programs that we find here.
need_cache() {
	mkdir -p "$CACHE"
	[[ -O $CACHE && ! -L $CACHE ]] || die "$CACHE is not a directory of yours"
}

# source_apt PROGRAM [ARGUMENT]...: run apt-get or apt-cache on our own lists.
source_apt() {
	"$1" -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$WORK/sources" \
		-o Dir::State::Lists="$CACHE/apt/lists" -o Dir::Cache="$CACHE/apt" "${@:2}"
}

# List the source packages of the machine's archives, and leave its own lists alone.
update_source_lists() {
	local file list parts
	eval "$(apt-config shell list Dir::Etc::SourceList/f parts Dir::Etc::SourceParts/d)"
	mkdir -p "$WORK/sources" "$CACHE/apt/lists/partial"
	for file in "$list" "$parts"*.list "$parts"*.sources; do
		[[ ! -f $file ]] || sed -E 's/^\s*deb\s/deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"$WORK/sources/${file##*/}"
	done
	quietly source_apt apt-get update
}

# build_with_assertions PACKAGE=VERSION PREFIX: PREFIX appears whole or not at all.
#
# It is the upstream archive, without Debian's patches, and has only the optional
# parts that the tests use. -O1 compiles much faster than -O2.
build_with_assertions() (
	need_packages make gcc libc6-dev perl bzip2 bison flex pkg-config libicu-dev liblz4-dev zlib1g-dev
	unset COPT # meant for syncsub
	mkdir "$WORK/upstream"
	cd "$WORK/upstream"
	quietly source_apt apt-get source --download-only --only-source "$1"
	tar --extract --strip-components=1 --no-same-owner --file ./*.orig.tar.bz2
	quietly ./configure --prefix="$2" --enable-cassert --with-icu --with-lz4 --without-readline CC="$CC" CFLAGS='-O1 -g1'
	quietly make -j"$(nproc)"
	rm -rf "$2.partial"
	for directory in . contrib/amcheck contrib/test_decoding; do
		quietly make -C "$directory" install DESTDIR="$2.partial"
	done
	mv -T "$2.partial$2" "$2"
	rm -r "$2.partial"
)

# assert_postgres MAJOR: build it, once for each version and each way of building.
assert_postgres() {
	local package=postgresql-$1 lock version prefix
	need_packages apt
	need_cache
	exec {lock}>"$CACHE/lock"
	flock "$lock"
	update_source_lists
	version=$(source_apt apt-cache showsrc --only-source "$package" | sed -n 's/^Version: //p' | sort -V | tail -n 1)
	[[ -n $version ]] || die "apt finds no source of $package"
	prefix=$CACHE/postgresql-$version-$(declare -f build_with_assertions | sha256sum | cut -c 1-8)
	if [[ ! -d $prefix ]]; then
		say "building PostgreSQL $version with assertions into $prefix, which takes some minutes"
		build_with_assertions "$package=$version" "$prefix"
	fi
	exec {lock}>&-
	export PG_CONFIG=$prefix/bin/pg_config
}

# Settle PG_CONFIG: the caller's, else the one on the PATH, else Debian's default.
need_postgres() {
	local bindir
	if [[ -n ${PG_CONFIG:-} ]] || pg_config --version &>/dev/null; then
		bindir=$("${PG_CONFIG:-pg_config}" --bindir)
	else
		update_package_lists
		bindir=/usr/lib/postgresql/$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')/bin
	fi

	local packages=(make gcc libc6-dev)
	if [[ $bindir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]]; then
		packages+=("postgresql-${BASH_REMATCH[1]}" "postgresql-server-dev-${BASH_REMATCH[1]}")
	fi
	need_packages "${packages[@]}"
	export PG_CONFIG=$bindir/pg_config
}

# Debian packages extensions for Debian's PostgreSQL alone.
need_extension() {
	need_postgres
	[[ $PG_CONFIG =~ ^/usr/lib/postgresql/([0-9]+)/ ]] || return 0
	need_packages "postgresql-${BASH_REMATCH[1]}-$1"
}

# PostgreSQL's own flags, less the warnings that only a newer compiler knows.
compiler_flags() {
	local flag flags
	read -ra flags < <("$PG_CONFIG" --cflags)
	for flag in "${flags[@]}"; do
		if [[ $flag != -W* ]] || "$CC" -Werror -Wall "$flag" -E -x c /dev/null &>/dev/null; then
			printf '%s ' "$flag"
		fi
	done
}

# The words of one of the Makefile's variables.
make_variable() {
	make -s --eval="show: ; @echo \$($1)" show
}

# make_in DIRECTORY [ARGUMENT]...: run make in a copy of the source.
make_in() {
	make -s -j"$(nproc)" -C "$@" CC="$CC" CFLAGS="$(compiler_flags) ${COPT:-}" with_llvm=no
}

# repoint_server DIRECTORY PREFIX: make the copied server use PREFIX/DIRECTORY.
#
# conda writes absolute paths into its programs as it installs them, which keeps
# them from relocating. It leaves padding after each, enough for a longer one.
repoint_server() {
	old=$1 new=$2$1 perl -0777 -pi -e '
		my $padding = "\0" x (length($ENV{new}) - length($ENV{old}));
		s/\0\Q$ENV{old}\E$padding\0/\0$ENV{new}\0/g or die "cannot relocate $ENV{old}\n"
	' "$BINDIR/postgres"
}

# Where install_private puts its build and its copy.
PRIVATE=$WORK

# Sets BINDIR to the programs of the copy, and puts them first on the PATH.
#
# PostgreSQL finds its files relative to its programs, after following links. So
# the programs are copied, and the rest is linked in around the extension.
install_private() {
	local tree=$PRIVATE/postgres build=$PRIVATE/build directory option
	need_postgres
	say "building syncsub for $("$PG_CONFIG" --version)"
	mkdir -p "$build"
	cp -r Makefile syncsub.control src sql "$build"
	# conda-forge's headers ask for this one, which glibc has since dropped.
	echo '#include <locale.h>' >"$build/xlocale.h"
	quietly make -C "$build" clean
	make_in "$build" install DESTDIR="$tree"

	directory=$("$PG_CONFIG" --bindir)
	BINDIR=$tree$directory
	mkdir -p "$BINDIR"
	cp -r "$directory/." "$BINDIR"
	for option in --sharedir --pkglibdir; do
		directory=$("$PG_CONFIG" "$option")
		cp -r --symbolic-link --no-clobber "$directory/." "$tree$directory"
		[[ $("$BINDIR/pg_config" "$option") == "$tree"/* ]] || repoint_server "$directory" "$tree"
	done
	PATH=$BINDIR:$PATH
}

# What start_server adds to the environment of the server, but not of clients.
SERVER_ENV=()

# Exports PGHOST, PGUSER and PGDATABASE for clients. The log is $SERVER_LOG.
#
# The server trusts whoever reaches it, so it has no TCP port, and its socket is
# in a directory that only its own user can enter.
start_server() {
	local home=$WORK/server
	SERVER_LOG=$home/log
	say "starting a throwaway server"
	install -d -m 700 -o "$SERVER_USER" "$home"
	quietly as_server_user "$BINDIR/initdb" --pgdata="$home/data" --username=postgres \
		--auth=trust --encoding=UTF8 --no-locale --no-sync
	printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$home'" "$@" >>"$home/data/postgresql.conf"
	as_server_user env "${SERVER_ENV[@]}" "$BINDIR/pg_ctl" start --silent --pgdata="$home/data" --log="$SERVER_LOG" ||
		die "the server did not start: $(cat "$SERVER_LOG")"
	export PGHOST=$home PGUSER=postgres PGDATABASE=postgres
}
