// Package engine is the container of a build pod that runs the steps. It holds no credentials.
//
// The container's own root is the image under construction, so a build needs no privilege and mounts
// nothing. kaniko parses a Dockerfile, and carries out RUN and the instructions that configure the image.
// The engine copies files, decides which steps must run, finds what each changed, and hands the layers to the gate.
//
// The engine rewrites and empties "/". Run refuses to start anywhere but in a build container, and no
// test may call it or anything that takes a rootfs.
package engine
