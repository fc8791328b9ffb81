# shellcheck shell=sh
# Sourced by the scripts that fetch from a suite of Debian's other than the machine's own. The machine's apt set-up is
# only read.

debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# configured_mirror Debian|Debian-Security: prints nothing if apt has no such lists, or there is no apt.
configured_mirror() {
    # shellcheck disable=SC2016 # apt expands $(REPO_URI)
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" 2>/dev/null | head -n 1
}

# add_source FOLDER deb|deb-src MIRROR SUITE
add_source() {
    mkdir -p "$1/lists/partial" "$1/cache/archives/partial"
    echo "$2 [signed-by=$debian_keyring] $3 $4 main" >>"$1/sources.list"
}

# private_apt FOLDER WORD...: apt-get with the sources that were added to that folder. It prints only why it failed.
private_apt() {
    apt_folder=$1
    shift
    apt-get -qq -o Dir::Etc::sourcelist="$apt_folder/sources.list" -o Dir::Etc::sourceparts=- \
        -o Dir::State::lists="$apt_folder/lists" -o Dir::Cache="$apt_folder/cache" -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Retries=3 "$@" >"$apt_folder/log" 2>&1 && return
    echo "apt-get $1 failed: $(tail -n 1 "$apt_folder/log")" >&2
    return 1
}
