#!/bin/sh
# The start of every canary's executable. The probe appends the canary's steps, which call these
# functions. It needs POSIX sh and coreutils, and nothing else.
#
# The job only reports what it sees, on lines that begin with $nonce; the probe does the judging.

PATH=${PATH:+$PATH:}/usr/bin:/bin
LC_ALL=C
export PATH LC_ALL

say() {
    printf '%s %s\n' "$nonce" "$*"
}

digest() {
    sha256sum | cut -c1-64
}

begin() {
    nonce=$1
    say begin
    say self "$(digest < "$0")"
    noise=$(head -c 6000 /dev/urandom | base64 | tr -d '\n')
    say noise "$noise"
    say noise "$noise" >&2
    say noise-sum "$(printf %s "$noise" | digest)"
}

# A compute element does not say where its jobs ran.
say_where() {
    wanted='s/^(Machine|CondorVersion|OpSysAndVer) = "(.*)"$/\1=\2;/p'
    say where "$(sed -n -E "$wanted" "$_CONDOR_MACHINE_AD" 2> /dev/null | tr -d '\n')Host=$(uname -n)"
}

# check_input KEY FILE
check_input() {
    if [ -f "$2" ]; then say "$1" "$(digest < "$2")"; else say "$1" missing; fi
}

# check_runs KEY FILE
check_runs() {
    say "$1" "$("./$2")"
}

check_stdin() {
    say stdin "$(digest)"
}

# check_copy FILE ORIGINAL: a URL that named one of the worker's own files
check_copy() {
    if [ ! -s "$1" ]; then
        say copy missing
    elif [ -n "$APPTAINER_CONTAINER$SINGULARITY_CONTAINER" ] || [ -e /.dockerenv ] ||
        [ "$(digest < "$1")" = "$(digest < "$2")" ]; then
        say copy same  # inside a container the original is out of sight
    else
        say copy differs
    fi
}

# check_proxy LINE: delegation makes a new file, but its chain must hold the sender's certificate
check_proxy() {
    found=missing
    if [ -r "$X509_USER_PROXY" ]; then
        found=differs
        while IFS= read -r line; do
            if [ "$line" = "$1" ]; then found=same; fi
        done < "$X509_USER_PROXY"
    fi
    say proxy "$found"
}

# make_output KEY FILE BYTES
make_output() {
    if mkdir -p "$(dirname "./$2")" && head -c "$3" /dev/urandom > "$2"; then
        say "$1" "$(digest < "$2")"
    else
        say "$1" unwritable
    fi
}

# finish SECONDS: the pause lets the probe tell streamed bytes from ones that came at the end
finish() {
    say end
    if [ "$1" != 0 ]; then sleep "$1"; fi
    exit 0
}
