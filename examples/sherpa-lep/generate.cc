// Usage: generate EVENTS OUTPUT ANALYSIS...
// Makes Sherpa 3 events from the Sherpa.yaml in the current folder, and analyses them with Rivet.
// The Sherpa team's wheel has no Rivet or HepMC interface of its own.
#include "Rivet/AnalysisHandler.hh"
#include "HepMC3/GenEvent.h"
#include "HepMC3/GenParticle.h"
#include "HepMC3/GenVertex.h"
#include "ATOOLS/Org/My_MPI.H"
#include "ATOOLS/Phys/Blob_List.H"
#include "ATOOLS/Phys/Blob.H"
#include "SHERPA/Main/Sherpa.H"
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
using ATOOLS::btp;
using ATOOLS::Particle;

static HepMC3::GenParticlePtr copy(const Particle* p, int status) {
  const auto& k = p->Momentum();
  return std::make_shared<HepMC3::GenParticle>(HepMC3::FourVector(k[1], k[2], k[3], k[0]), (long)p->Flav(), status);
}
static bool decays(const Particle* p) {
  return p->DecayBlob() && p->DecayBlob()->Type() == btp::Hadron_Decay && !p->Flav().Strong() && !p->Flav().IsDiQuark();
}

// The record keeps the beams, the hard partons and the chains of hadron decays.
static void fill(const ATOOLS::Blob_List& blobs, HepMC3::GenEvent& event, double energy) {
  auto hard = std::make_shared<HepMC3::GenVertex>(), soft = std::make_shared<HepMC3::GenVertex>();
  for (int side : {1, -1})
    hard->add_particle_in(std::make_shared<HepMC3::GenParticle>(HepMC3::FourVector(0, 0, side * energy, energy), 11 * side, 4));
  for (Particle* p : blobs.FindFirst(btp::Signal_Process)->GetOutParticles()) {
    auto parton = copy(p, 23);
    hard->add_particle_out(parton);
    soft->add_particle_in(parton);
  }
  event.add_vertex(hard);
  event.add_vertex(soft);
  std::map<const Particle*, HepMC3::GenVertexPtr> ends;
  std::function<HepMC3::GenVertexPtr(const Particle*)> end;
  auto origin = [&](const Particle* p) {
    for (int step = 0; step < 100 && p->ProductionBlob() && p->ProductionBlob()->NInP(); ++step) {
      p = p->ProductionBlob()->InParticle(0);
      if (decays(p)) return end(p);
    }
    return soft;
  };
  end = [&](const Particle* p) {
    if (!ends.count(p)) {
      auto from = origin(p), vertex = std::make_shared<HepMC3::GenVertex>();
      auto hadron = copy(p, 2);
      from->add_particle_out(hadron);
      vertex->add_particle_in(hadron);
      event.add_vertex(ends[p] = vertex);
    }
    return ends[p];
  };
  for (ATOOLS::Blob* blob : blobs)
    for (Particle* p : blob->GetOutParticles())
      if (!p->DecayBlob() && p->Status() == ATOOLS::part_status::active) origin(p)->add_particle_out(copy(p, 1));
}

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: generate EVENTS OUTPUT ANALYSIS...\n";
    return 2;
  }
  SHERPA::Sherpa sherpa(1, argv);
  sherpa.InitializeTheRun();
  sherpa.InitializeTheEventHandler();
  Rivet::AnalysisHandler rivet;
  for (int i = 3; i < argc; ++i) rivet.addAnalysis(argv[i]);
  auto info = std::make_shared<HepMC3::GenRunInfo>();
  info->set_weight_names({"Default"});
  const int events = std::stoi(argv[1]);
  for (int done = 0, failed = 0; done < events;) {
    if (!sherpa.GenerateOneEvent()) {
      if (++failed <= events) continue;
      std::cerr << "Sherpa fails on most events at these parameters\n";
      return 1;
    }
    HepMC3::GenEvent event(info, HepMC3::Units::GEV, HepMC3::Units::MM);
    fill(sherpa.GetBlobList(), event, 45.6);
    event.weights().assign(1, sherpa.GetBlobList().Weight());
    auto xs = std::make_shared<HepMC3::GenCrossSection>();
    event.set_cross_section(xs);
    xs->set_cross_section(sherpa.TotalXS(), sherpa.TotalErr());
    event.set_event_number(++done);
    rivet.analyze(event);
  }
  rivet.finalize();
  rivet.writeData(argv[2]);
  std::_Exit(0);
}
