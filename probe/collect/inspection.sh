# Look at a host's disks, accounts and logs, and change nothing. The probe appends calls to these
# functions. It may run where the disk is full, so it writes no file and uses no here-document.

PATH=${PATH:+$PATH:}/usr/bin:/bin
LC_ALL=C
export PATH LC_ALL
exec 2>/dev/null

# directory SETTING PATH
directory() {
    usage=$(stat -L -f -c '%S %b %a %c %d' -- "$2") || return
    # A service's sandbox can show a mount as read-only, so only the file system's own "ro" counts.
    mount=$(findmnt -n -o VFS-OPTIONS -T "$2" | tail -n 1)
    own=$(findmnt -n -o FS-OPTIONS -T "$2" | tail -n 1)
    printf 'directory %s %s %s\n' "$1" "$usage" "${own%%,*}${mount#r[ow]}"
}

# owner SETTING PATH
owner() {
    stat -L -c "owner $1 %U:%G %a" -- "$2" || { [ -x "${2%/*}/" ] && echo "owner $1 absent"; }
}

# libraries PROGRAM
libraries() {
    ldd "$1" | sed -n 's/^[[:space:]]*\([^ ]*\) => not found$/library \1/p'
}

# account NAME
account() {
    getent passwd -- "$1" >/dev/null
    echo "account $?"
}

# connect ADDRESS PORT
connect() {
    timeout 5 bash -c 'exec 3<>"/dev/tcp/$0/$1"' "$1" "$2"
    echo "connect $?"
}

# log NAME PATH
log() {
    [ -f "$2" ] && [ -r "$2" ] || return
    printf 'log %s\n' "$1"
    tail -c 200000 -- "$2" | sed 's/^/|/'
    echo
}
