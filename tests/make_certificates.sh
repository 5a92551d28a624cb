#!/bin/sh
# Writes certificates for localhost into the given folder: a valid and an expired one that are self-signed, one that an
# intermediate has issued, and their key.
set -eu
cd "$1"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=localhost \
  -addext 'subjectAltName=DNS:localhost,IP:127.0.0.1' -keyout key.pem -out certificate.pem 2>/dev/null

# Only `openssl ca` can backdate a certificate in every version of OpenSSL.
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
touch "$scratch/index"
printf '[ca]\ndefault_ca=own\n[own]\ndatabase=%s/index\nrand_serial=yes\npolicy=any\n[any]\ncommonName=supplied\n' "$scratch" >"$scratch/config"
openssl req -new -key key.pem -subj /CN=localhost -out "$scratch/request"
openssl ca -batch -notext -selfsign -config "$scratch/config" -keyfile key.pem -in "$scratch/request" -outdir "$scratch" \
  -md sha256 -startdate 20200101000000Z -enddate 20200102000000Z -out expired.pem 2>/dev/null

issue() { openssl req -x509 -days 3650 "$@" 2>/dev/null; }
issue -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$scratch/key" -subj /CN=intermediate \
  -CA certificate.pem -CAkey key.pem -out intermediate.pem
issue -key key.pem -subj /CN=issued -addext subjectAltName=DNS:localhost -CA intermediate.pem -CAkey "$scratch/key" -out issued.pem
