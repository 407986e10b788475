package pods

import "strings"

const (
	// randomLetters are those from which Kubernetes makes a name's random ending, and a
	// ReplicaSet's hash. They include no vowel, so few real words are made of them.
	randomLetters = "bcdfghjklmnpqrstvwxz2456789"
	randomLength  = 5
	// maxGeneratedName is the length to which Kubernetes cuts a name that it generates. In such a
	// name, a piece of the hash may be left anywhere after safeLength.
	maxGeneratedName = 63
	safeLength       = maxGeneratedName - randomLength - len("-0123456789")
	digits           = "0123456789"
	// minHexID is the length of the first word of a UUID.
	minHexID = 8
)

// workloadOf returns a name that the pods of one workload share, such as "shop/web" for the pod
// web-7c5ddbdf54-x2x9q. The host knows no more than the name of a pod that has no sandbox, so this
// cuts the name where its generated part begins. It would rather join two workloads than split
// one, because only a split can fail a healthy node.
func workloadOf(namespace, pod string) string {
	if len(pod) == maxGeneratedName {
		pod = pod[:safeLength]
	} else if cut := len(pod) - randomLength; cut >= 0 && madeOf(pod[cut:], randomLetters) {
		pod = pod[:cut]
	}
	words := strings.FieldsFunc(pod, func(r rune) bool { return r == '-' || r == '.' })
	for i, word := range words {
		if isGenerated(word, i == 0) {
			words = words[:i]
			break
		}
	}
	if len(words) == 0 {
		return namespace + "/*"
	}
	return namespace + "/" + strings.Join(words, "-")
}

// oneOfEachFamily keeps the first of each group of related workloads.
func oneOfEachFamily(workloads []string) (unrelated []string) {
	seen := map[string]bool{}
	for _, workload := range workloads {
		if family := familyOf(workload); !seen[family] {
			seen[family] = true
			unrelated = append(unrelated, workload)
		}
	}
	return unrelated
}

// familyOf returns what related workloads share: the namespace, and the first word of the name
// without a number at its end. Helm and operators name the parts of one application so, as in
// web-api and web-worker, and one mistake in its settings can stop them all.
func familyOf(workload string) string {
	namespace, name, _ := strings.Cut(workload, "/")
	word, _, _ := strings.Cut(name, "-")
	return namespace + "/" + strings.TrimRight(word, digits)
}

// isGenerated recognises an index, a time, a hash or an id. The first word is usually chosen by a
// person, even with a digit in it, as in "k8s" or "s3".
func isGenerated(word string, first bool) bool {
	if first {
		return len(word) >= minHexID && madeOf(word, digits+"abcdef")
	}
	return strings.ContainsAny(word, digits) || len(word) >= randomLength && madeOf(word, randomLetters)
}

func madeOf(word, letters string) bool { return strings.Trim(word, letters) == "" }
