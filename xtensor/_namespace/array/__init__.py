"""The Array's Python methods, and the ways in and out: conversion, export, pickles and text."""
