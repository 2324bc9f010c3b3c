// Package accesstoken recognises the tokens that a login gives.
package accesstoken

// Prefix begins each one. It tells oc that the token's object is named by its hash.
const Prefix = "sha256~"

// Unknown is Kubernetes' error for a token that was checked and is not valid; it has no name but this text.
// Any other error means that nobody answered for the token, which is no verdict on the user.
const Unknown = "invalid bearer token"
