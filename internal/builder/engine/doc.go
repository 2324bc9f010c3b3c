// Package engine is the container of a build pod that runs the steps. It holds no credentials.
//
// The container's own root is the image under construction, so a build needs no privilege and mounts
// nothing. kaniko carries out a Dockerfile's instructions there. The engine decides which of them must
// run, finds what each one changed, and hands the layers to the gate.
//
// The engine rewrites and empties "/". Run refuses to start anywhere but in a build container, and no
// test may call it or anything that takes a rootfs.
package engine
