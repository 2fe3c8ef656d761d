package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const maxUnknownKeys = 100 // each costs a search for what was meant

var (
	protectiveWord = regexp.MustCompile(`auth([^o]|ori[sz]|$)|secur|tls|ssl|passw|secret|certif|api_?key|shared_?key|encrypt`)
	// Other sections belong to other programs, whose passwords are not our concern. These are
	// ours in the wrong place, or ask ASP.NET for HTTPS.
	protectiveElsewhere = regexp.MustCompile(`^(security|authentication)(:|$)|tcptls|require(auth|adminapikey)$|^melonmq_|^kestrel:.*certificate`)
	webServerKey        = regexp.MustCompile(`^(kestrel:|urls$)`)
)

func isSecuritySetting(key string) bool {
	return strings.HasPrefix(key, strings.ToLower(inSecurity)) || strings.HasPrefix(key, strings.ToLower(inTLS))
}

// checkUnknown deals with the leaves that nothing asked for.
func (m *melon) checkUnknown() error {
	known := slices.Sorted(maps.Keys(m.asked))
	var warned []string
	for _, v := range m.leaves {
		if _, asked := m.asked[v.key()]; asked || v.hollow {
			continue
		}
		if err := m.checkShape(v, known); err != nil {
			return err
		}
		section, _, _ := strings.Cut(v.key(), ":")
		ours := closest(section, []string{strings.ToLower(melonRoot)}) != ""
		if !ours && !seemsMisplaced(v) {
			if !slices.Contains(warned, section) {
				warned = append(warned, section)
				m.warnOfSection(v, known)
			}
		} else if meant := m.meant(v, known); !ours || isSecuritySetting(v.key()) || isSecuritySetting(strings.ToLower(meant)) || protectiveWord.MatchString(v.key()) {
			return fmt.Errorf("%s: the key is unknown here, and looks meant to protect the server%s", v.origin(), suggest(meant))
		} else {
			warned = append(warned, v.key())
			m.warn("%s has no effect: the key is unknown%s", v.origin(), suggest(meant))
		}
		if len(warned) > maxUnknownKeys {
			return fmt.Errorf("%s: more than %d keys are unknown", v.origin(), maxUnknownKeys)
		}
	}
	return nil
}

// checkShape refuses a value in place of a section, and a section or list in place of a value.
func (m *melon) checkShape(v leaf, known []string) error {
	below := v.key() + ":"
	if i, _ := slices.BinarySearch(known, below); i < len(known) && strings.HasPrefix(known[i], below) {
		return fmt.Errorf("%s: expected an object, not a single value", v.origin())
	}
	for key := v.key(); strings.Contains(key, ":"); {
		key = key[:strings.LastIndex(key, ":")]
		if i, asked := slices.BinarySearch(known, key); asked {
			if i+1 < len(known) && strings.HasPrefix(known[i+1], key+":") {
				break // a list, one of whose items has an unknown key
			}
			return fmt.Errorf("%s: %s: expected a single value", v.place, m.asked[key])
		}
	}
	return nil
}

func seemsMisplaced(v leaf) bool {
	return protectiveElsewhere.MatchString(v.key()) || webServerKey.MatchString(v.key()) && strings.Contains(strings.ToLower(v.text), "https:")
}

func (m *melon) warnOfSection(v leaf, known []string) {
	section, _, _ := strings.Cut(v.path, ":")
	reason := "only the section " + melonRoot + " is read"
	if strings.EqualFold(section, "Logging") {
		section, reason = "the rest of "+section, "only LogLevel:Default is read"
	} else if _, belongs := slices.BinarySearch(known, strings.ToLower(inMelon+v.path)); belongs {
		reason = "it belongs in the section " + melonRoot
	}
	m.warn("%s: %s has no effect: %s", v.place, section, reason)
}

// meant returns the path that an unknown one is a slip for, or that ends in the same name, or nothing.
func (m *melon) meant(v leaf, known []string) string {
	if len(v.path) > maxWordBytes {
		return ""
	}
	var best, namesake string
	fewest := len(lastName(v.key()))/4 + 2
	for _, key := range known {
		if edits := editDistance(v.key(), key); edits < fewest {
			best, fewest = key, edits
		} else if name := lastName(key); name == lastName(v.key()) && !slices.Contains(commonNames, name) && strings.Trim(name, "0123456789") != "" {
			namesake = key
		}
	}
	if best == "" {
		best = namesake
	}
	return m.asked[best]
}

// commonNames end paths in many programs' settings, so they tell nothing of what was meant.
var commonNames = []string{"enabled", "name", "default"}

func lastName(key string) string { return key[strings.LastIndex(key, ":")+1:] }

func suggest(meant string) string {
	if meant == "" {
		return ""
	}
	return "; did you mean " + meant + "?"
}
