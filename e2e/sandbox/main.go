// Command sandbox is a Kubernetes control plane in one process, on loopback: etcd, kube-apiserver with
// RBAC, and the controllers that deletion and permissions rely on. It has no nodes, so no Pod runs.
//
// It writes DIR/kubeconfig, prints "ready" and serves until it is signalled or its parent ends. Started
// again on the same directory, it has the same address, credentials and objects.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	// The API server's packages put flags of their own into the default set.
	flags := flag.NewFlagSet("sandbox", flag.ExitOnError)
	dir := flags.String("dir", "", "directory for the data and the kubeconfig (required)")
	controllers := flags.Bool("controllers", true, "run the controllers; a benchmark leaves them out")
	_ = flags.Parse(os.Args[1:]) // exits on an error
	if *dir == "" || flags.NArg() > 0 {
		flags.Usage()
		os.Exit(2)
	}
	if err := run(*dir, *controllers); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

// run returns without a graceful shutdown, which would wait a minute for open watches. etcd's log
// keeps every acknowledged write.
func run(dir string, controllers bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	go afterParentEnds(os.Getppid(), stop)

	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Paths are relative from here on, since a socket's path may be only about 100 bytes long.
	if err := os.Chdir(dir); err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- serve(controllers) }()
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

func serve(controllers bool) error {
	config, err := credentials()
	if err != nil {
		return fmt.Errorf("preparing credentials: %w", err)
	}
	if err := startEtcd(); err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	failed := make(chan error, 2)
	go func() { failed <- errors.Join(errors.New("the API server ended"), runAPIServer(config)) }()
	go func() {
		err := waitUntilReady(config)
		if err == nil && controllers {
			err = startControllers(context.Background(), config)
		}
		if err != nil {
			failed <- err
			return
		}
		fmt.Println("ready")
	}()
	return <-failed
}

// afterParentEnds polls, because the parent-death signal is Linux's alone and follows a thread.
func afterParentEnds(parent int, then func()) {
	for os.Getppid() == parent {
		time.Sleep(200 * time.Millisecond)
	}
	then()
}
