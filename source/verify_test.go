package source

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// signer returns a new public key, and a function that signs with it.
type signer func(t *testing.T) (public string, sign func(payload string) string)

func pgpSigner(t *testing.T) (string, func(string) string) {
	entity, err := openpgp.NewEntity("Test", "", "test@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	succeed(t, err)
	var public bytes.Buffer
	w, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	succeed(t, err)
	succeed(t, entity.Serialize(w))
	succeed(t, w.Close())
	return public.String() + "\n", func(payload string) string {
		var signature bytes.Buffer
		succeed(t, openpgp.ArmoredDetachSign(&signature, entity, strings.NewReader(payload), nil))
		return signature.String()
	}
}

func sshSigner(t *testing.T) (string, func(string) string) {
	private, _ := newRSAKey(t)
	key, err := ssh.NewSignerFromKey(private)
	succeed(t, err)
	return string(ssh.MarshalAuthorizedKey(key.PublicKey())), func(payload string) string {
		signature, err := sshsig.Sign(strings.NewReader(payload), key, sshsig.HashSHA512, "git")
		succeed(t, err)
		return string(sshsig.Armor(signature))
	}
}

func TestVerify(t *testing.T) {
	for name, newSigner := range map[string]signer{"PGP": pgpSigner, "SSH": sshSigner} {
		t.Run(name, func(t *testing.T) {
			_, git, f := served(t)
			repo := Repository{URL: git.URL()}
			public, sign := newSigner(t)
			stranger, _ := newSigner(t)
			trusted := secretOf("team", stranger+public, "notes", "not a key")

			hash := git.Commit("Open the shop", files{"a": "1"})
			failsWith(t, fetchNow(t, f, repo, "").Verify(trusted), hash, "not signed")

			payload := git.Git("cat-file", "commit", hash) + "\n"
			header := "\ngpgsig " + strings.ReplaceAll(strings.TrimSpace(sign(payload)), "\n", "\n ") + "\n\n"
			push := func(text string) *Snapshot {
				git.Write(files{".git/signed": strings.Replace(text, "\n\n", header, 1)})
				git.Git("update-ref", "HEAD", git.Git("hash-object", "-w", "-t", "commit", filepath.Join(".git", "signed")))
				return fetchNow(t, f, repo, "")
			}
			signed := push(payload)
			succeed(t, signed.Verify(trusted))
			succeed(t, signed.Verify(secretOf("team", "\ufeff"+strings.ReplaceAll(public, "\n", "\r\n"))))
			failsWith(t, signed.Verify(secretOf("team", stranger)), name, "not in the Secret")
			failsWith(t, signed.Verify(nil), name, "Secret")

			directory, err := Directory(git.Dir)
			succeed(t, err)
			failsWith(t, directory.Verify(trusted), "no signature")

			failsWith(t, push(strings.Replace(payload, "Open", "Close", 1)).Verify(trusted), name+" signature is not valid")
		})
	}
}
