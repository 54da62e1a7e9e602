# shellcheck shell=bash
# Installs what is missing on Debian or Ubuntu. Sourced from the project's root.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    as_root apt-get update -qq
    echo 'postfix postfix/main_mailer_type select No configuration' | as_root debconf-set-selections
    # --no-remove, since installing Postfix would otherwise remove another mail server.
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends --no-remove "${missing[@]}" >/dev/null
}

# Debian starts a service on installing it, and again at each boot. The tests run their own.
install_without_starting() {
    local service policy=/usr/sbin/policy-rc.d new=() status=0
    for service in postfix prometheus dovecot; do
        [[ -e /etc/init.d/$service || -e /lib/systemd/system/$service.service ]] || new+=("$service")
    done
    if ((${#new[@]})) && [[ ! -e $policy ]]; then
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
        (install_packages "$@") || status=$?
        as_root rm "$policy"
        ((status == 0)) || return "$status"
    else
        install_packages "$@"
    fi
    for service in "${new[@]}"; do
        as_root systemctl --quiet disable "$service" 2>/dev/null || true
    done
}

# Makes .venv hold this checkout with the given extras.
install_milterd() {
    local python=python3 stamp=.venv/installed-${1//,/-}
    # Ubuntu 22.04's default Python is too old, but it packages a newer one.
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        [[ ! -e /usr/bin/python3 ]] || python=python3.11
    install_packages "$python-venv" "$python-dev" gcc libc6-dev libmilter-dev
    [[ -x .venv/bin/pip ]] || "/usr/bin/$python" -m venv .venv
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing milterd in .venv" >&2
        # pymilter's C does not compile as C23, the default from GCC 15 on.
        CFLAGS="-O2 -std=gnu17" .venv/bin/pip install --quiet --editable ".[$1]"
        cp pyproject.toml "$stamp"
    fi
    PATH=$PWD/.venv/bin:$PATH
}
